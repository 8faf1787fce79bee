#!/usr/bin/env node
import { CommanderError } from 'commander'
import { isBadInput, toFailure, WhetstoneError } from '../../contract/errors'
import { Output } from './output'
import { buildProgram } from './program'
import { abortRanks } from './ranks'
import { Session } from './session'

/** npm passes on a signal that the terminal has already sent to the whole group, so one Ctrl-C can arrive twice. */
const REPEAT_MS = 1000

/** The first signal asks for a graceful stop. A later Ctrl-C exits at once. */
function stopOnSignals(stop: AbortController): void {
  let firstAt: number | undefined
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      firstAt ??= Date.now()
      if (signal === 'SIGINT' && Date.now() - firstAt > REPEAT_MS) process.exit(130)
      stop.abort()
    })
  }
  // An error on stdout means that the reader has closed the pipe, as `head` does.
  process.stdout.on('error', () => stop.abort())
  process.stderr.on('error', () => {})
}

function fromCommander(error: CommanderError): WhetstoneError {
  const text = error.code === 'commander.help' ? 'a command is missing' : error.message.replace(/^error: /, '')
  const message = text.charAt(0).toUpperCase() + text.slice(1).replace('\n', ' ')
  return new WhetstoneError('bad_request', /[.)]$/.test(message) ? message : `${message}.`, 'See `whetstone --help`.')
}

async function main(args: string[]): Promise<number> {
  const stop = new AbortController()
  stopOnSignals(stop)
  // The flag is read before the arguments are parsed, so that a mistake in them is reported as JSON too.
  const output = new Output(args.includes('--json'))
  const session = new Session(output, stop.signal)
  try {
    await buildProgram(session).parseAsync(args, { from: 'user' })
    return 0
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return 0
    const failure = toFailure(error instanceof CommanderError ? fromCommander(error) : error)
    if (failure.code === 'internal' && error instanceof Error && !(error instanceof WhetstoneError)) {
      output.note(error.stack ?? '')
    }
    output.fail(failure)
    const status = isBadInput(failure) ? 2 : 1
    await session.close()
    await abortRanks(session, status)
    return status
  } finally {
    await session.close()
  }
}

process.exitCode = await main(process.argv.slice(2))
