// Reaches the daemon through `jetd bridge`, a child process that starts it and responds in its place during an outage.
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { JETD_COMMAND } from './installed.js'

// The bridge writes a heartbeat every second while a call is pending.
const HEARTBEAT_TIMEOUT_MS = 5000
const START_TIMEOUT_MS = 20_000
const POOL_SLOTS = 8

export function runJetd(ctx, args, stdio) {
  // dsh loads the project's .env, whose variables must not choose jetd's code, settings or proxy.
  const isUsers = ([name]) => ctx.get('launchEnvironment')?.get(name)?.source !== 'project-env'
  const env = Object.fromEntries(Object.entries(process.env).filter(isUsers))
  return spawn(JETD_COMMAND[0], [...JETD_COMMAND.slice(1), ...args], { stdio, env })
}

export class Bridge {
  #child
  #pools = []
  #poolsSent = 0
  #timer
  #timeoutMs
  #nextId = 0
  #pending = new Map()

  constructor(ctx) {
    this.ctx = ctx
  }

  /** Resolves to the result, or rejects with an Error whose `kind` is the Python error's name. */
  call(method, params, pool) {
    this.start()
    const id = this.#nextId++
    const line = JSON.stringify({ id, method, params, ...(pool && this.#assignSlot(pool)) })
    return new Promise((resolve, reject) => {
      this.#pending.set(id, { resolve, reject })
      this.#child.stdin.write(`${line}\n`)
      this.#restartTimer()
    })
  }

  /** A pool can run to megabytes, so the bridge keeps a few, for agents that take turns. */
  #assignSlot(pool) {
    if (this.#pools.includes(pool)) return { slot: this.#pools.indexOf(pool) }
    const slot = this.#poolsSent++ % POOL_SLOTS
    this.#pools[slot] = pool
    return { slot, pool }
  }

  start() {
    if (this.#child) return
    const child = runJetd(this.ctx, ['bridge', 'dsh'], ['pipe', 'pipe', 'ignore'])
    this.#child = child
    this.#timeoutMs = START_TIMEOUT_MS
    const fail = (reason) => child === this.#child && this.close(`jetd did not respond (${reason})`)
    child.on('error', (error) => fail(error.message))
    child.on('exit', (code, signal) => fail(`exit ${code ?? signal}`))
    child.stdin.on('error', (error) => fail(error.message))
    createInterface({ input: child.stdout }).on('line', (line) => this.#receive(line))
    // An idle bridge must not keep dsh from exiting. While calls are pending, the timer does.
    for (const handle of [child, child.stdin, child.stdout]) handle?.unref?.()
  }

  #receive(line) {
    this.#timeoutMs = HEARTBEAT_TIMEOUT_MS
    if (line.startsWith('{')) {
      const { id, result, error, kind } = JSON.parse(line)
      const caller = this.#pending.get(id)
      this.#pending.delete(id)
      if (error === undefined) caller?.resolve(result)
      else caller?.reject(Object.assign(new Error(error), { kind }))
    }
    this.#restartTimer()
  }

  #restartTimer() {
    clearTimeout(this.#timer)
    if (this.#pending.size) this.#timer = setTimeout(() => this.close('jetd did not respond in time'), this.#timeoutMs)
  }

  close(reason = 'dsh is closing') {
    clearTimeout(this.#timer)
    this.#child?.kill('SIGKILL')
    this.#child = undefined
    this.#pools = []
    for (const { reject } of this.#pending.values()) reject(new Error(reason))
    this.#pending.clear()
  }
}
