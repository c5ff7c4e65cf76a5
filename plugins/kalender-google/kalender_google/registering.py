"""Which addresses are Google's, and how the owner registers an app there."""

DOMAINS = ("gmail.com", "googlemail.com")
MAIL_SERVERS = ("google.com", "googlemail.com")

GUIDE = (
    "Choose a route. mcp is the one that Google's terms name for assistants, and needs a project "
    "in its Developer Preview Program. api works at once, and is the one for the target of a sync.",
    "At https://console.cloud.google.com/projectcreate, create a project named kalender.",
    "Under APIs & Services, Library, enable the Google Calendar API. For the route mcp, also "
    "enable calendarmcp.googleapis.com, and enrol the project at "
    "https://developers.google.com/workspace/preview.",
    "Open Google Auth Platform, at https://console.cloud.google.com/auth/overview, and choose Get "
    "started. Under App Information name the app, and under Audience choose External, or Internal "
    "in a Workspace organisation.",
    "If it is External, add your own address on the page Audience, under Test users. Then choose "
    "Publish app there, or every login ends after 7 days. For that the page Branding needs a home "
    "page, a privacy policy and an authorised domain.",
    "On the page Clients, choose Create client, with the application type Desktop app. For the "
    'route mcp, tick "Use this client for an AI-powered agent".',
    "Copy the Client ID and the Client secret, which is shown only once.",
    "When you log in, go on past the warning about an unverified app, and tick every box.",
)
