// One agent's steps: calls Route before each, and applies the response's delivery to the request.
import * as history from './history.js'
import { MESSAGES } from './installed.js'
import { RouteClient } from './routing.js'
import { SkillCatalog } from './skills.js'
import { printLine } from './terminal.js'

const SKILL_TOOL = 'skill'
const SEARCH_TOOLS = [MESSAGES.find_tool.name, MESSAGES.call_tool.name]
const FIXED_TOOLS = new Set([SKILL_TOOL, MESSAGES.read_tool.name, ...SEARCH_TOOLS])
// dsh adds the body of a skill that the user names like this, after the step has been routed.
const SKILL_COMMAND = /(?:^|\s)\/([a-z0-9]+(?:-[a-z0-9]+)*)(?=\s|$)/g

const isCatalog = ({ source }) => source?.kind === 'skill-catalog'
const isGuidance = ({ name }) => name.startsWith('tool:')
const getGuidanceName = (tool) => `tool:${tool.replace(/^job_.*/, 'jobs').replace(/.*_goal$/, 'goal')}`

export class Conversation {
  #task = ''
  #hasNewTask = false
  #commandIds = []
  #called = []
  #hasSearched = false
  #isResumed
  #routedCompaction
  #response
  #availableTools = []
  #routedTools = []
  #sentTools = []
  #guidance = []

  constructor(agent, services) {
    this.agent = agent
    this.session = agent.session
    this.skills = new SkillCatalog(services.ctx, agent)
    this.client = new RouteClient(agent, services, this.skills)
    this.#isResumed = Boolean(this.session.requestHeader())
    // The tools that the model has been sent, in order. Removing or moving one invalidates the prompt cache.
    this.declared = new Set(this.session.requestHeader()?.tools?.map(({ name }) => name))
  }

  recordMessage(message) {
    const isFromUser = message.source.kind === 'user'
    // Other senders, such as finished jobs, carry tool output, which must not reach a provider unasked.
    if (!isFromUser && this.session.requestHeader()) return
    const text = history.extractText(message)
    this.#task = this.#hasNewTask ? `${this.#task}\n${text}` : text
    this.#hasNewTask = true
    if (isFromUser) this.#commandIds.push(...Array.from(text.matchAll(SKILL_COMMAND), ([, name]) => `skill:${name}`))
  }

  /** Returns the reason to refuse a call, if there is one. A call to something closed opens it. */
  checkCall({ name, arguments: args }) {
    const id = name === SKILL_TOOL ? `skill:${args?.name}` : `tool:${name}`
    if (this.client.barred.includes(id)) return MESSAGES.barred.replace('{id}', () => id)
    if (name === SKILL_TOOL || !this.declared.has(name)) this.#called.push(id)
  }

  /** Returns `assembly` with only the tools that the daemon declares. */
  async editAssembly(assembly, signal) {
    this.#availableTools = assembly.tools
    this.#routedTools = assembly.tools.filter(({ name }) => !FIXED_TOOLS.has(name))
    await this.client.refreshPool(this.#routedTools, signal)
    if (this.#isResumed) this.#restoreOpenSet()
    // Plan mode's instructions make the model call these tools.
    const planPolicy = assembly.sections.find(({ name }) => name === 'plan:policy')?.text
    if (planPolicy) this.#called.push('tool:exit_plan_mode', 'tool:ask_user_question')
    const event = this.#isResumed ? 'resume' : this.#hasNewTask ? 'prompt' : 'step'
    await this.#routeStep(this.#takeCompaction() ? 'compaction' : event, signal)
    this.#isResumed = false

    // Each change to the system prompt resends all of it, so tool guidance is always in it or always out of it.
    if (this.#response.strategy === 'plan-first') this.#guidance = assembly.sections.filter(isGuidance)
    const sections = assembly.sections.filter((section) => !(this.#guidance.length && isGuidance(section)))
    this.#sentTools = this.#listDeclaredTools()
    return { ...assembly, sections, tools: this.#sentTools }
  }

  #restoreOpenSet() {
    const names = this.#routedTools.map(({ name }) => name)
    // A list of all the tools dates from a step that was not routed.
    const declared = names.every((name) => this.declared.has(name)) ? [] : [...this.declared]
    const delivered = history.listDeliveredIds(this.session.deriveMessages()).map((id) => id.replace(/^named:/, ''))
    this.client.open = [
      ...declared.filter((name) => !FIXED_TOOLS.has(name)).map((name) => `tool:${name}`),
      ...delivered.filter((id) => /^(skill|tool):/.test(id)),
    ]
  }

  /** Returns true once for each compaction. */
  #takeCompaction() {
    const compaction = history.findPendingCompaction(this.session) ?? this.#routedCompaction
    const isNew = compaction !== this.#routedCompaction
    this.#routedCompaction = compaction
    return isNew
  }

  #createContext(event = 'step') {
    const messages = this.session.deriveMessages()
    const routedNames = new Set(this.#routedTools.map(({ name }) => name))
    return {
      event,
      delivered: [...history.listDeliveredIds(messages), ...this.#commandIds],
      declared_tools: [...this.declared].filter((name) => routedNames.has(name)),
      history_bytes: history.countHistoryBytes(messages),
      keeps_cache: this.session.requestContext()?.systemPromptUpdate === 'in-history',
      lists_skills: messages.some(isCatalog),
      searched: this.#hasSearched,
    }
  }

  async #routeStep(event, signal) {
    const context = this.#createContext(event)
    const request = {
      task: this.#task,
      progress: this.#hasNewTask ? '' : history.getLastReply(this.session),
      first_step: !this.session.requestHeader(),
      called: this.#called.splice(0),
    }
    this.#response = await this.client.route({ ...request, context }, signal)
    const { delivery, keep_all_tools } = this.#response
    if (delivery.planning) return
    const selected = new Set([
      ...delivery.declared_tools,
      ...(keep_all_tools ? this.#routedTools.map(({ name }) => name) : []),
      ...(this.skills.rows.length ? [SKILL_TOOL] : []),
      ...(delivery.declare_search ? SEARCH_TOOLS : []),
      MESSAGES.read_tool.name,
    ])
    this.declared = this.declared.difference(new Set(context.declared_tools).difference(selected)).union(selected)
  }

  #listDeclaredTools() {
    const allowed = this.#availableTools.filter(({ name }) => !this.client.barred.includes(`tool:${name}`))
    const byName = new Map(allowed.map((tool) => [tool.name, tool]))
    return [...this.declared].flatMap((name) => byName.get(name) ?? [])
  }

  /** Returns the step's `decision` with the daemon's messages added. */
  async addMessages(decision, step, signal) {
    if (this.#takeCompaction()) {
      // dsh compacts after it has assembled the request, but reads the assembled tool list only when it sends it.
      await this.#routeStep('compaction', signal)
      if (!Object.isFrozen(this.#sentTools)) this.#sentTools.splice(0, Infinity, ...this.#listDeclaredTools())
    }
    this.#hasNewTask = this.#hasSearched = false
    this.#commandIds = []
    const { delivery, max_steps } = this.#response
    if (max_steps && step > max_steps) {
      throw new Error(`jetd: the turn reached its limit of ${max_steps} steps (max_steps)`)
    }
    if (delivery.notice) printLine(delivery.notice)
    const messages = [
      ...decision.messages.filter((message) => delivery.keep_skill_list || !isCatalog(message)),
      ...delivery.messages.map(({ text, ids }, index) => history.createNote(text, ids, !index && delivery.notice)),
      ...this.#createGuidanceNotes(),
    ]
    return { ...decision, messages }
  }

  /** Returns dsh's guidance for the declared tools that is neither in the system prompt nor in the history. */
  #createGuidanceNotes() {
    if (!this.#guidance.length) return []
    const delivered = history.listDeliveredIds(this.session.deriveMessages())
    const required = new Set([...this.declared].map(getGuidanceName))
    const missing = this.#guidance.filter(
      ({ name, text }) => text && required.has(name) && !delivered.includes(`guide:${name}`),
    )
    const ids = missing.map(({ name }) => `guide:${name}`)
    return missing.length ? [history.createNote(missing.map(({ text }) => text).join('\n\n'), ids)] : []
  }

  /** Under plan-first, the first reply ends the turn only if the daemon agrees that it needs nothing. */
  async continueAfterPlan(signal) {
    if (!this.#response.delivery.planning) return
    const request = { task: this.#task, reply: history.getLastReply(this.session), context: this.#createContext() }
    this.#response = await this.client.route({ ...request, discovery_complete: this.skills.isComplete }, signal)
    const { delivery, finish_early } = this.#response
    if (!finish_early) this.agent.steer(history.createNote(delivery.messages[0]?.text ?? MESSAGES.continue_task))
  }

  async searchCapabilities(query, signal) {
    this.#hasSearched = true
    const { delivery } = await this.client.route({ task: query, search: true, context: this.#createContext() }, signal)
    return delivery.messages[0]?.text
  }
}
