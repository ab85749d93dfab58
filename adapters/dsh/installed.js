// The files that the installer writes beside this module.
import { readFileSync } from 'node:fs'

const readJson = (name) => JSON.parse(readFileSync(new URL(name, import.meta.url), 'utf8'))

/** The command that runs jetd. */
export const JETD_COMMAND = readJson('./location.json').command

/** The definitions of jetd's tools, and the sentences that the model is sent when there is no daemon. */
export const MESSAGES = readJson('./messages.json')
