// dsh's own skill discovery, as rows of a pool.
import { isModelInvocable, renderSkillContent } from '@deepseek-ai/dsh-skill'
import { getWorkingDirectory } from './history.js'

// Reading every skill is slow, so agents with the same listing share its rows.
let shared = {}

export function clearSharedRows() {
  shared = {}
}

export class SkillCatalog {
  rows = []
  isComplete = false
  #listing = ''

  constructor(ctx, agent) {
    this.ctx = ctx
    this.agent = agent
  }

  #createQuery(signal) {
    return { cwd: getWorkingDirectory(this.ctx, this.agent), scope: this.agent, signal }
  }

  /** `rows` stays the same array while the listing does. If discovery fails, the last listing stays. */
  async refresh(signal) {
    const snapshot = await this.ctx.skills.snapshot(this.#createQuery(signal)).catch(() => undefined)
    this.isComplete = Boolean(snapshot?.complete)
    const skills = snapshot?.skills.filter(isModelInvocable)
    const listing = JSON.stringify(skills)
    if (!skills || listing === this.#listing) return
    if (listing !== shared.listing) shared = { listing, rows: Promise.all(skills.map((one) => this.#createRow(one))) }
    this.rows = await shared.rows
    this.#listing = listing
  }

  async #createRow({ name, description, whenToUse, path, source }) {
    // Only evidence for the router: the agent gets the body as it is when the skill opens.
    const body = (await this.ctx.skills.get(name, this.#createQuery()).catch(() => undefined))?.content
    const summary = [description, whenToUse].filter(Boolean).join(' ')
    return { kind: 'skill', name, description: summary, body, path, from_project: source.startsWith('project-') }
  }

  async render(name, signal) {
    const skill = await this.ctx.skills.get(name, this.#createQuery(signal))
    if (!skill) throw new Error('it no longer exists')
    return renderSkillContent(skill)
  }
}
