"""Sound radiated by patches on a rigid head, by the Burton–Miller boundary element method.

With time factor exp(+iωt), outward normals, G = exp(−ikr) / 4πr and g = ∂p/∂n, the surface pressure solves

    (½M − K − iηW) p = −V g + iη (½M + K′) g

in continuous linear elements, tested against the same. No matrix of all pairs is formed: `splitting` divides G
into a short-range part, which `near` holds as a sparse matrix, and a smooth part, which `grid` convolves.
"""
