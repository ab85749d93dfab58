// Reads an agent's history, which is all the state that outlasts a resume, and creates jetd's messages for it.
import { createUserMessage } from '@deepseek-ai/dsh-llm'

export const extractText = ({ content }) =>
  content.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n')

/** `ids` are the message's delivered ids. dsh's web page shows `summary` as one line of the conversation. */
export const createNote = (text, ids = [], summary = undefined) =>
  createUserMessage({
    content: [{ type: 'text', text }],
    source: { kind: 'jetd', ids, ...(summary && { form: 'notice', summary }) },
  })

function listNoteIds({ kind, ids, about }) {
  if (kind !== 'jetd') return []
  // Release 0.1 stored `about`, in which a skill's id stood for a suggestion.
  return ids ?? about.map((id) => id.replace(/^skill:/, 'suggested:skill:'))
}

/** Returns the ids of jetd's notes, and of the skill bodies that a note, a /command or the skill tool added. */
export function listDeliveredIds(messages) {
  const ids = messages.flatMap((message) => {
    const skill = /^<skill_content name="([^"]+)">/.exec(message.content[0]?.text)?.[1]
    return [...listNoteIds(message.source ?? {}), ...(skill ? [`skill:${skill}`] : [])]
  })
  return [...new Set(ids)]
}

const byteCounts = new WeakMap()

export function countHistoryBytes(messages) {
  let total = 0
  for (const message of messages.filter(({ role }) => role !== 'system')) {
    if (!byteCounts.has(message)) byteCounts.set(message, Buffer.byteLength(JSON.stringify(message.content)))
    total += byteCounts.get(message)
  }
  return total
}

/** Returns the sequence number of a compaction that no step has followed yet, if there is one. */
export function findPendingCompaction(session) {
  const event = session.snapshotEvents().findLast(({ type }) => type === 'step/start' || type === 'compaction/summary')
  return event?.type === 'compaction/summary' ? event.seq : undefined
}

export function getLastReply(session) {
  const reply = session.deriveMessages().findLast(({ role }) => role === 'assistant')
  return reply ? extractText(reply) : ''
}

/** The agent can change its directory, and dsh then discovers the skills of the new one. */
export const getWorkingDirectory = (ctx, { session }) => ctx.get('workingDirectory')?.get(session) ?? session.header.cwd
