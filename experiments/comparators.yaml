description: The comparators that reviewers name, at their defaults, over 5 splits.
data: [orl, coil20, yaleb]
repeats: 5
methods: [nmf, onmf, pnmf, lnmf, sparse-nmf, nsnmf, lccf, constrained-nmf, raw, pca]
