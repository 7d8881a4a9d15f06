name: accept-occlusion
data: [orl, yaleb]
repeats: 5
methods:
  - {method: drnmf, blocks: 4x4, occlude: [0, 0.3]}
  - {method: [drnmf, deep-drnmf], occlude: [0, 0.3]}
targets:
  - {of: {data: yaleb, blocks: 4x4, occlude: 0}, at_least: 99.3}
  - {of: {data: yaleb, blocks: 4x4, occlude: 0.3}, at_least: 98.0}
  - {of: {data: orl, blocks: 4x4, occlude: 0.3}, at_least: 90.0}
  - {of: {data: orl, method: deep-drnmf, blocks: none, occlude: 0}, above: {method: drnmf}, by: 0}
  - {of: {data: yaleb, method: deep-drnmf, blocks: none, occlude: 0}, at_least: 99.37, above: {method: drnmf}, by: 0}
  - {of: {data: yaleb, method: deep-drnmf, occlude: 0.3}, at_least: 95.0}
