// localStorage, unlike a cookie, belongs to one port, so it holds the secret path below which this
// browser has the console, and the page that a login should lead to.

const query = new URLSearchParams(location.search);
const LINK_MILLISECONDS = 15 * 60 * 1000;

function fill(name, value) {
  for (const input of document.getElementsByName(name)) input.value = value;
}

// A login link is opened in another tab, which must find the way back too.
if (query.has("next")) {
  Object.assign(localStorage, { next: query.get("next"), asked: Date.now() });
} else if (query.has("key") && Math.abs(Date.now() - localStorage.asked) < LINK_MILLISECONDS) {
  fill("next", localStorage.next);
}

// A failed login is the answer to a form, which Back and a reload would ask to send again.
history.replaceState(null, "");

const { root } = localStorage;
const hasMessage = query.has("key") || document.querySelector("[role=alert]");
if (root && !location.pathname.startsWith(root) && !hasMessage) {
  localStorage.removeItem("asked");
  location.replace(`${root}/login${location.search}`); // Only there is the cookie sent.
}

addEventListener("submit", () => {
  localStorage.removeItem("asked");
  if (location.protocol === "https:") return;
  const bytes = [...crypto.getRandomValues(new Uint8Array(16))];
  localStorage.root ??= `/c/${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  fill("root", localStorage.root);
});
