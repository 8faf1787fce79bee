/** llama.cpp's own programs, from the folder `programs`. */
import { execFile } from 'node:child_process'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'
import { quote } from '../../src-main/services/exports/shell'

export async function llamaCpp(programs: string, name: string, ...args: string[]): Promise<string> {
  const running = promisify(execFile)(join(programs, name), args, { maxBuffer: 2 ** 26 })
  running.child.stdin?.end()
  return (await running).stdout
}

/** llama.cpp's greedy answer, with the chat template that is in the file. */
export async function answerOfLlamaCpp(programs: string, model: string, question: string, ...more: string[]) {
  const flags = '--jinja -cnv --single-turn --no-display-prompt --temp 0 -n 48 -c 512 -t 1'.split(' ')
  return (await llamaCpp(programs, 'llama-completion', '-m', model, '-p', question, ...flags, ...more)).trim()
}

/** Runs an export's own `llama-mtmd-cli` command on a picture, and returns the greedy answer. */
export async function answerAboutPicture(programs: string, command: string, picture: string): Promise<string> {
  const flags = `--temp 0 -n 24 -t ${process.env.WHETSTONE_THREADS ?? 2} --no-warmup`
  const line = `${command.replace('photo.jpg', () => quote(picture))} ${flags}`
  const env = { ...process.env, PATH: `${programs}${delimiter}${process.env.PATH}` }
  // On a busy machine, the program can exit before its output is all written. A whole answer ends its line.
  for (let attempt = 1; ; attempt++) {
    const { stdout } = await promisify(execFile)('sh', ['-c', line], { env })
    if (/\S *\n+$/.test(stdout) || attempt === 10) return stdout.trim()
  }
}
