description: >
  CAD-120's activities and their parts, leaving out one person at a time. It is a development set. inputs=codes takes
  the transfer out of PTL-LTM, and memory=none the memory.
data: cad120
methods:
  - ptl-ltm
  - {method: ptl-ltm, set: {inputs: [codes, probabilities]}}
  - {method: ptl-ltm, set: {memory: none}}
  - {method: [deep-dmnmf, nmf, controls]}
