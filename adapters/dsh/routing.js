// One agent's calls to Route, and its open set.
import { getWorkingDirectory } from './history.js'
import { printLine, printWarning } from './terminal.js'

// Most agents of one dsh process have the same pool.
let newestPool = {}

export class RouteClient {
  open = []
  barred = []
  #pool = {}
  #rollbackCount = 0
  #unloadableIds = []

  constructor(agent, { ctx, bridge, failures }, skills) {
    Object.assign(this, { agent, ctx, bridge, failures, skills })
  }

  /** The conversation's name in the daemon. */
  get session() {
    return this.agent.session.header.id + (this.#rollbackCount ? `#${this.#rollbackCount}` : '')
  }

  /** The pool stays the same array while its content does, so that the bridge is sent it once. */
  async refreshPool(tools, signal) {
    await this.skills.refresh(signal)
    const sources = { tools: JSON.stringify(tools), skills: this.skills.rows }
    const isCurrent = (pool) => pool.tools === sources.tools && pool.skills === sources.skills
    this.#pool = [this.#pool, newestPool].find(isCurrent) ?? { ...sources, rows: [...tools, ...this.skills.rows] }
    newestPool = this.#pool
  }

  /** Resolves to Route's response, with each skill body rendered by dsh. Rejects only under `on_failure = stop`. */
  async route({ context, ...request }, signal) {
    const params = {
      ...request,
      context: { ...context, delivered: [...context.delivered, ...this.#unloadableIds] },
      session: this.session,
      open: this.open,
      cwd: getWorkingDirectory(this.ctx, this.agent),
      discover_skills: false,
    }
    const response = await this.bridge.call('route', params, this.#pool.rows).catch((error) => {
      if (error.kind === 'ScoringFailed') throw new Error(`jetd: ${error.message}`)
      const delivery = { declared_tools: context.declared_tools, messages: [], keep_skill_list: true }
      const failure = { failure_code: 'daemon_unavailable', reason: error.message }
      return { ...failure, keep_all_tools: true, open: this.open, barred: [], delivery }
    })
    const outcome = response.keep_all_tools ? '; all tools stay available' : ''
    if (response.failure_code !== 'paused') this.failures.report(response.failure_code && response.reason + outcome)
    for (const line of response.score_log ?? []) printLine(`jetd: ${line}`)
    response.delivery.messages = await this.#renderSkills(response, signal)
    this.open = response.open
    if (response.failure_code !== 'daemon_unavailable' || response.barred.length) this.barred = response.barred
    return response
  }

  async #renderSkills({ delivery, on_failure }, signal) {
    const rendered = []
    for (const message of delivery.messages) {
      const name = message.skill?.replace(/^skill:/, '')
      try {
        // The daemon's first line says whether the skill is the user's or the project's.
        const text = name && `${message.text.split('\n', 1)[0]}\n${await this.skills.render(name, signal)}`
        rendered.push(name ? { ...message, text } : message)
      } catch (error) {
        signal.throwIfAborted()
        if (on_failure === 'stop') {
          // The daemon has already opened the skill, so the conversation continues under a new name with the old set.
          this.#rollbackCount++
          throw new Error(`jetd: skill ${name} did not load, and on_failure is stop: ${error.message}`)
        }
        printWarning(`skill ${name} did not load: ${error.message}`)
        this.#unloadableIds.push(...message.ids)
        delivery.notice = undefined
      }
    }
    return rendered
  }
}
