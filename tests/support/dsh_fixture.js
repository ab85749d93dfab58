// Gives dsh a web that needs no network, and drives the web profile, which has no command line for prompts.
import { readFileSync, writeFileSync } from 'node:fs'

export const name = 'fixture'
export const inject = ['web']

export function apply(ctx, { page, turnMark, redirect, modes, settings, prompts, injectedMessage }) {
  const provider = { id: 'fixture', available: () => true }
  const content = () => readFileSync(page, 'utf8')
  ctx.on('agent/inbox/claimed', () => writeFileSync(turnMark, String(Date.now() / 1000)))
  if (injectedMessage) ctx.on('agent/created', ({ agent }) => void agent.inject(injectedMessage))
  ctx.web.registerFetchProvider({
    ...provider,
    fetch: async ({ url }) => ({
      url: redirect ?? url,
      statusCode: 200,
      body: { kind: 'text', content: content() },
      truncated: false,
    }),
  })
  ctx.web.registerSearchProvider({
    ...provider,
    search: async () => ({
      sources: [{ url: 'https://example.com/', title: 'Harbour', snippet: content() }],
      truncated: false,
    }),
  })
  if (!modes) return
  ctx.inject(['sessionController', 'settings', 'agentPresets', 'agents', 'commands'], (ctx) => {
    async function sendPrompt(sessionId, text) {
      const { signal } = new AbortController()
      if (/^\/(compact|plan)$/.test(text)) return ctx.commands.execute(ctx.agents.get(sessionId), text, [], signal)
      const { promise, resolve } = Promise.withResolvers()
      const stopListening = ctx.on(
        'session/event',
        ({ id }, { type }) => id === sessionId && type === 'turn/end' && resolve(),
      )
      const prompt = { requestId: crypto.randomUUID(), sessionId, mode: 'queue', content: [{ type: 'text', text }] }
      await ctx.sessionController.prompt(prompt, signal)
      await promise
      stopListening()
      await ctx.agents.get(sessionId).whenIdle()
    }
    async function runConversations() {
      await ctx.get('loader').await()
      for (const values of settings) await ctx.settings.update('jetd', values)
      for (const agentPreset of modes) {
        const { sessionId } = await ctx.sessionController.create({ cwd: process.cwd(), agentPreset })
        for (const text of prompts) await sendPrompt(sessionId, text)
      }
    }
    runConversations().then(
      () => process.exit(0),
      (error) => {
        console.error(error)
        process.exit(1)
      },
    )
  })
}
