// The tools that jetd adds to dsh.
import { extractText } from './history.js'
import { MESSAGES } from './installed.js'

export const TEXT_OUTPUT = { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] }

/** `getConversation` returns an agent's Conversation, if its latest step was routed. */
export function registerSearchTools(ctx, getConversation) {
  ctx.tools.register({
    ...MESSAGES.find_tool,
    output: TEXT_OUTPUT,
    execute: async ({ query }, { agent, signal }) =>
      (await getConversation(agent)?.searchCapabilities(String(query), signal)) ?? MESSAGES.nothing_hidden,
  })
  ctx.tools.register({
    ...MESSAGES.call_tool,
    output: { schema: { type: 'array' }, render: (_, content) => content },
    async execute({ name, arguments: args = {} }, exec) {
      const { callId, agent, signal } = exec
      // The whole pipeline runs for the target, so its approvals, guards and limits apply as in a direct call.
      const call = { name: String(name), arguments: typeof args === 'string' ? JSON.parse(args) : args }
      const result = await ctx.tools.execute({ ...call, callId, agent, signal })
      for (const context of result.additionalContexts ?? []) exec.deferContext(context)
      if (result.isError) throw new Error(extractText(result))
      if (result.concludesTurn) exec.concludeTurn()
      return result.content
    },
  })
}
