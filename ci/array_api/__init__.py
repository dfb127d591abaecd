"""The Array API standard's own tests, run against vkops."""
