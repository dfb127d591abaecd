"""The cases of `vkops bench`, and how they are timed."""
