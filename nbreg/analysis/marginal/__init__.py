"""Setting and moving variables, and averaging what that does to the prediction."""
