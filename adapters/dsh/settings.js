// jetd's settings in dsh. They are stored only in jetd's config.toml, so dsh keeps no copy of the key.
import { AsyncLocalStorage } from 'node:async_hooks'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import z from '@deepseek-ai/schemastery'
import { runJetd } from './bridge.js'
import { printWarning } from './terminal.js'

const FIELDS = {
  provider: z.union(['onboard', 'systemone', 'vercel', 'openai']),
  base_url: z.string(),
  model: z.string(),
  api_key: z.string().role('secret'),
  threshold: z.number().min(0).max(1),
  strategy: z.union(['route-first', 'plan-first']),
  max_steps: z.natural(),
  route_timeout_ms: z.natural(),
  filter_timeout_ms: z.natural(),
  on_failure: z.union(['degrade', 'stop']),
  log_scores: z.union([true, false]),
}

function describeField([key, field]) {
  const described = field.description(`Moves to jetd when saved. \`jetd config get ${key}\` shows the value in force.`)
  // dsh 0.1 has no settings that change while it runs.
  return [key, described.volatile?.() ?? described]
}

export const Config = z.object(Object.fromEntries(Object.entries(FIELDS).map(describeField)))

async function runConfigCommand(ctx, args, input = '') {
  const child = runJetd(ctx, ['config', ...args], 'pipe')
  child.stdin.on('error', () => {}).end(input)
  const [[code], output, message] = await Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)])
  if (code !== 0) throw new Error(message.trim())
  return output
}

/** Saves all of `values` or none. They go through standard input, since other users can read a command line. */
const saveSettings = (ctx, values) => runConfigCommand(ctx, ['set', '--json', '-'], JSON.stringify(values))

/** Serves the form in client.js. dsh authenticates each request to the route. */
export function serveSettings(ctx) {
  async function respond(request) {
    try {
      if (request.method === 'POST') {
        const entries = Object.entries(await request.json())
        await saveSettings(ctx, Object.fromEntries(entries.filter(([key]) => Object.hasOwn(FIELDS, key))))
      }
      const settings = JSON.parse(await runConfigCommand(ctx, ['--json']))
      return Response.json({ settings }, { headers: { 'cache-control': 'no-store' } })
    } catch (error) {
      return Response.json({ error: error.message }, { status: 400 })
    }
  }
  const route = { path: '/api/jetd.settings', methods: ['GET', 'POST'], requestBody: 'buffered', fetch: respond }
  ctx.inject(['connection'], (ctx) => ctx.effect(() => ctx.connection.fetch.register(route)))
}

/** Moves each value of the plugin's config to jetd. Returns a function whose promise settles once none is left. */
export function writeSettingsThrough(ctx, config) {
  async function moveSettings() {
    const entries = Object.keys(FIELDS)
      .map((key) => [key, config[key]?.get?.()])
      .filter(([, value]) => value != null)
    if (!entries.length) return
    // After a failure the values stay in dsh, where the user can correct the bad one.
    await saveSettings(ctx, Object.fromEntries(entries))
    const operations = entries.map(([key]) => ({ op: 'unset', path: [key] }))
    await ctx.get('settings')?.mutate('jetd', operations)
  }
  let pending = Promise.resolve()
  // The event fires inside dsh's own edit, whose context forbids another.
  const enqueue = AsyncLocalStorage.bind(() => {
    pending = pending.then(moveSettings).catch((error) => printWarning(`no setting was saved: ${error.message}`))
  })
  ctx.on('loader/volatile-update', enqueue)
  enqueue()
  return () => pending
}
