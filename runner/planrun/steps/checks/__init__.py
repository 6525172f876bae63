"""Kinds that run code on the device and judge the result: `torch`, `kernel`, `extension` and `function`."""
