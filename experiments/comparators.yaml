description: The comparators that reviewers name, at their defaults.
data: [orl, coil20, yaleb]
repeats: 20
methods: [nmf, onmf, pnmf, lnmf, sparse-nmf, nsnmf, lccf, constrained-nmf, controls]
