"""The morpher, and the simulated cameras and printers that its pictures pass through."""
