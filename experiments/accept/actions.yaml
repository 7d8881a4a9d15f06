name: accept-actions
data: [weizmann, ut-interaction]
methods: [deep-dmnmf, ptl-ltm, raw]
targets:
  - {of: {data: weizmann, method: deep-dmnmf}, at_least: 96.0}
  - {of: {data: ut-interaction, method: deep-dmnmf}, at_least: 85.0}
  - {of: {data: ut-interaction, method: ptl-ltm}, at_least: 80.0}
