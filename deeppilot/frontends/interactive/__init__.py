"""What the full screen and plain mode share: the controller, slash commands, dialogs and completion."""
