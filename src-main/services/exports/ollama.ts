/** Adds an export to the user's own Ollama, through the `ollama` command. */
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify, stripVTControlCharacters } from 'node:util'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { quote } from './shell'

export const [MODELFILE, OLLAMA_MODEL] = ['Modelfile', 'model.gguf']

const LIST_TIMEOUT_MS = 20_000

type ExecError = Error & { code?: unknown; stderr?: string }

async function ollama(args: string[], signal: AbortSignal, timeout = 0): Promise<string> {
  const options = { signal, timeout, maxBuffer: 2 ** 28, windowsHide: true }
  return (await promisify(execFile)(process.env.WHETSTONE_OLLAMA || 'ollama', args, options)).stdout
}

/** Makes a valid Ollama model name, which must be short and in ASCII. */
export const ollamaName = (stem: string) =>
  stem
    .toLowerCase()
    .match(/[a-z0-9]+/g)!
    .join('-')
    .slice(-70)
    .replace(/^-/, '')

export function createCommand(name: string, folder: string): string {
  return `ollama create ${name} -f ${quote(join(folder, MODELFILE))} && ollama run ${name}`
}

/**
 * Runs `ollama create`. It never replaces a model: a name that is taken gets a number appended. A failure is returned
 * as a note and not thrown, since the exported files are complete anyway.
 */
export async function createInOllama(wanted: string, folder: string, { signal, report }: CallContext<Progress>) {
  let name = wanted
  try {
    const listing = await ollama(['list'], signal, LIST_TIMEOUT_MS)
    const taken = listing.split('\n').map((line) => line.split(/\s/)[0]!.toLowerCase())
    for (let copy = 2; taken.includes(`${name}:latest`); copy++) name = `${wanted}-${copy}`
    report({ label: 'Adding it to Ollama', done: 0, total: null, unit: 'files' })
    await ollama(['create', name, '-f', join(folder, MODELFILE)], signal)
    return { command: `ollama run ${name}`, ollama: { name, created: true, note: `It is in Ollama as ${name}.` } }
  } catch (error) {
    signal.throwIfAborted()
    const { code, stderr = '' } = error as ExecError
    const reason = /Error: (.*)/.exec(stripVTControlCharacters(stderr))?.[1]?.slice(0, 300) ?? 'it did not answer'
    const note =
      code === 'ENOENT'
        ? 'Ollama is not installed on this computer. Once it is, this line adds the model.'
        : `It could not be added to Ollama: ${reason}. Start Ollama, and run this line.`
    return { command: createCommand(name, folder), ollama: { name, created: false, note } }
  }
}
