"""Notifies chat channels, mailboxes and webhooks of holds, errors and recoveries."""
