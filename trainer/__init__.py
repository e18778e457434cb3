"""The archive, the torch models, the nightly run and the backtest."""
