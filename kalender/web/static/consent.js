// A second click would cut off the way to the client and begin it anew. Many clients listen for only
// one answer, so the owner would end on an error page although the first had arrived.

const PATIENCE_MILLISECONDS = 5000;
let sent = -Infinity;

addEventListener("submit", (event) => {
  if (event.timeStamp - sent < PATIENCE_MILLISECONDS) event.preventDefault();
  else sent = event.timeStamp;
});
