//! The messages and framing that Belljar's host and guest share.
