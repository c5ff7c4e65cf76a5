"""Which addresses are Microsoft's, and how the owner registers an app there."""

DOMAINS = ("outlook.com", "hotmail.com", "live.com", "msn.com")
MAIL_SERVERS = ("protection.outlook.com", "mx.microsoft")
"""These also find the national domains, such as hotmail.co.uk."""

GUIDE = (
    "Sign in to the Microsoft Entra admin center, at https://entra.microsoft.com. A personal "
    "account must first sign up at https://azure.microsoft.com/free, which gives it a directory.",
    "Open Entra ID, App registrations, and choose New registration. Name it kalender.",
    'Under Supported account types, choose "Any Entra ID Tenant + Personal Microsoft accounts", '
    "and then Register.",
    "Under Authentication, choose Add Redirect URI, then Mobile and desktop applications, and "
    "enter http://localhost. To log in by device code, also turn on Allow public client flows.",
    "Under API permissions, choose Add a permission, Microsoft Graph, Delegated permissions, and "
    "add Calendars.ReadWrite. In an organisation, an administrator usually has to choose Grant "
    "admin consent there.",
    "Under Overview, copy the Application (client) ID. No secret is needed.",
)
