// Output for the user, in the terminal that runs dsh.
export function printLine(line) {
  // Tool and skill names are untrusted, so control characters must not reach the terminal.
  process.stderr.write(`${line.replace(/\p{C}/gu, '\ufffd')}\n`)
}

export const printWarning = (message) => printLine(`jetd: warning: ${message}`)

/** Prints one warning for consecutive failures. A call with no failure resets it. */
export class FailureReporter {
  #hasWarned = false

  report(failure) {
    if (failure && !this.#hasWarned) printWarning(failure)
    this.#hasWarned = Boolean(failure)
  }
}
