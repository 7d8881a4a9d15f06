description: >
  Each method is fitted at the true rank, and its components are matched with the true ones. A planted set is drawn
  anew in each repeat.
task: recover
data: [planted-mixtures, planted-spectra, planted-counts, planted-cells, samson]
repeats: 10
methods: [nmf, kl-nmf, minvol-nmf, controls]
