"""How many bits an echo tells about its direction, after Reijniers, Vanderelst and Peremans (2010)."""
