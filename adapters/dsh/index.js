// The dsh plugin: connects dsh's events to jetd. Every decision is the daemon's.
import { Bridge } from './bridge.js'
import { Conversation } from './conversation.js'
import { MESSAGES } from './installed.js'
import { isRouted, registerMode } from './mode.js'
import { registerPruning } from './results.js'
import { serveSettings, writeSettingsThrough } from './settings.js'
import { clearSharedRows } from './skills.js'
import { FailureReporter } from './terminal.js'
import { registerSearchTools } from './tools.js'

export { Config } from './settings.js'
export const name = 'jetd'
export const inject = ['agents', 'tools', 'systemPrompt', 'skills', 'loader']

const OUTERMOST = { prepend: true }
const isSearchTool = ({ name }) => name === MESSAGES.find_tool.name || name === MESSAGES.call_tool.name

export function apply(ctx, config) {
  const services = { ctx, bridge: new Bridge(ctx), failures: new FailureReporter() }
  const waitForSettings = writeSettingsThrough(ctx, config)
  services.bridge.start()
  ctx.effect(() => () => services.bridge.close())

  const conversations = new WeakMap()
  // The mode is checked each time, because switching a blank conversation's mode creates no new agent.
  function getConversation(agent) {
    if (!agent || !isRouted(ctx, agent)) return undefined
    if (!conversations.has(agent)) conversations.set(agent, new Conversation(agent, services))
    return conversations.get(agent)
  }
  const routedAgents = new WeakSet()
  const getRoutedConversation = (agent) => (routedAgents.has(agent) ? conversations.get(agent) : undefined)

  registerMode(ctx)
  serveSettings(ctx)
  registerSearchTools(ctx, getRoutedConversation)
  registerPruning(services, getRoutedConversation)

  ctx.on('skills/change', clearSharedRows)
  ctx.on('agent/inbox/claimed', ({ agent, message }) => getConversation(agent)?.recordMessage(message))
  ctx.on(
    'system-prompt/assemble',
    async (_, { agent, signal }, next) => {
      const assembly = await next()
      // In PTC mode the tools are text in the prompt, and only the agent's own loop passes a signal.
      const canRoute = signal && !assembly.sections.some(({ name }) => name === 'tools:sdk')
      const conversation = canRoute && getConversation(agent)
      if (!conversation) return { ...assembly, tools: assembly.tools.filter((tool) => !isSearchTool(tool)) }
      routedAgents.add(agent)
      await waitForSettings()
      return conversation.editAssembly(assembly, signal)
    },
    OUTERMOST,
  )
  ctx.on(
    'agent/pre-step',
    async ({ agent, step, signal }, next) => {
      const decision = await next()
      const conversation = decision.kind === 'enter' && getRoutedConversation(agent)
      return conversation ? conversation.addMessages(decision, step, signal) : decision
    },
    OUTERMOST,
  )
  ctx.on('agent/turn-stopping', ({ agent, signal }) => getRoutedConversation(agent)?.continueAfterPlan(signal))
  ctx.tools.guard((exec) => getRoutedConversation(exec.agent)?.checkCall(exec))
}
