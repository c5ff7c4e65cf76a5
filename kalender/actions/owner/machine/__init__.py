"""What kalender writes outside its home: into clients' files, and to be started at login."""
