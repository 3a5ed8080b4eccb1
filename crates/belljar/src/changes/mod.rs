//! Held changes: review, apply and discard.
