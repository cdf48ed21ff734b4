"""What the end-to-end tests need in order to act as a user of sandtrap."""
