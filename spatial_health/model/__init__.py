"""The types that every layer shares: profiles, reports and errors."""
