// The "Just enough tools" mode: whatever dsh's `standard` mode is composed of, with routing.
import { printWarning } from './terminal.js'

const MODE_ID = 'just-enough-tools'

/** In a profile without modes, such as headless, every agent is routed. */
export function isRouted(ctx, agent) {
  const presets = ctx.get('agentPresets')
  // dsh 0.1.5 lets no plugin add a mode, so its standard mode is routed.
  return !presets || presets.composedPreset(agent.ctx) === (presets.register ? MODE_ID : 'standard')
}

export const findRowConfig = (ctx, id) =>
  [...ctx.loader.entries()].find(({ options }) => options.id === id)?.options.config

export function registerMode(ctx) {
  ctx.inject(['agentPresets'], (ctx) => {
    if (!ctx.agentPresets.register) return
    const standard = findRowConfig(ctx, 'preset-standard')
    if (!standard) return printWarning('this profile has no row preset-standard, so jetd adds no mode to it')
    const labels = { name: 'Just enough tools', description: 'Standard mode, with only the tools and skills needed.' }
    ctx.effect(() => ctx.agentPresets.register({ ...labels, id: MODE_ID, order: 5, plugins: standard.plugins }))
  })
}
