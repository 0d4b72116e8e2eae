"""`backtest`: replays past editions through a ledger."""
