// jetd's OpenCode plugin. `jetd install opencode` writes this file, and `jetd uninstall opencode` removes it.
import { execFile } from 'node:child_process'

const [PROGRAM, ...ARGUMENTS] = JETD_HOOK_COMMAND
const REPORTED_TOOLS = /^(webfetch|websearch|codesearch|skill|read_mcp_resource|list_mcp_resource\w*)$/
// Used only when the hook cannot be run.
const UNCHECKED_NOTE = JETD_UNCHECKED_NOTE
const PROCESS_OPTIONS = { timeout: 15_000, killSignal: 'SIGKILL', maxBuffer: 2 ** 28 }

const runHookProcess = (payload) =>
  new Promise((resolve, reject) => {
    const child = execFile(PROGRAM, ARGUMENTS, PROCESS_OPTIONS, (error, output) =>
      error ? reject(error) : resolve(output),
    )
    // The callback reports a process that has failed.
    child.stdin.on('error', () => undefined)
    child.stdin.end(JSON.stringify(payload))
  })

export const Jetd = async ({ client, directory }) => {
  let hasFailed = false
  // The command that each session's next message comes from. A skill is a command too.
  const pendingCommands = new Map()
  const showToast = (message, variant) => client.tui.showToast({ body: { message, variant } }).catch(() => undefined)

  // Resolves to null if the hook cannot be run.
  const sendEvent = async (event, sessionID, fields) => {
    try {
      const output = await runHookProcess({ hook_event_name: event, session_id: sessionID, cwd: directory, ...fields })
      const { systemMessage, hookSpecificOutput = {} } = JSON.parse(output || '{}')
      if (systemMessage) showToast(systemMessage, event === 'UserPromptSubmit' ? 'info' : 'warning')
      hasFailed = false
      return hookSpecificOutput
    } catch {
      if (!hasFailed) showToast('jetd cannot be run. Repair the plugin with `jetd install opencode`.', 'warning')
      hasFailed = true
      return null
    }
  }

  sendEvent('SessionStart')
  return {
    async event({ event }) {
      if (event.type === 'session.compacted') await sendEvent('PostCompact', event.properties.sessionID)
    },

    async 'command.execute.before'({ command, sessionID }, { parts }) {
      if (parts.some((part) => part.type === 'text')) pendingCommands.set(sessionID, command)
    },

    async 'chat.message'({ sessionID }, { message, parts }) {
      const command = pendingCommands.get(sessionID)
      pendingCommands.delete(sessionID)
      const texts = parts.filter((part) => part.type === 'text' && !part.synthetic).map((part) => part.text)
      const reply = await sendEvent('UserPromptSubmit', sessionID, { prompt: texts.join('\n'), command })
      if (!reply?.additionalContext || !parts.length) return
      // Parts are ordered by id.
      const id = `${parts.at(-1).id}jetd`
      parts.push({ id, sessionID, messageID: message.id, type: 'text', text: reply.additionalContext, synthetic: true })
    },

    async 'tool.execute.after'({ tool, sessionID, args }, output) {
      const isMcp = Array.isArray(output?.content)
      const readsSkill = tool === 'read' && String(args?.filePath).endsWith('/SKILL.md')
      if (!isMcp && !readsSkill && !REPORTED_TOOLS.test(tool)) return
      const original = isMcp ? output.content : output.output
      const fields = { tool_name: tool, tool_input: args, tool_response: original }
      const reply = await sendEvent('PostToolUse', sessionID, fields)
      const note = reply ? reply.additionalContext : !readsSkill && tool !== 'skill' && UNCHECKED_NOTE
      const result = reply?.updatedToolOutput ?? original
      if (isMcp) {
        const blocks = typeof result === 'string' ? [{ type: 'text', text: result }] : result
        output.content = note ? [...blocks, { type: 'text', text: note }] : blocks
      } else {
        output.output = note ? `${result}\n\n${note}` : result
      }
    },
  }
}
