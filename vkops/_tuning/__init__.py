"""`vkops tune`: times the variants of tasks on a device, and finds those that beat the rules."""
