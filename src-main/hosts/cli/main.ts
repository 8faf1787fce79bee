#!/usr/bin/env node
import { CommanderError } from 'commander'
import { type Failure, isBadInput, WhetstoneError } from '../../contract/errors'
import { Output } from './output'
import { buildProgram } from './program'
import { abortRanks } from './ranks'
import { Session } from './session'
import { StandardOutput } from './standard-output'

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
  process.stderr.on('error', () => {})
}

function fromCommander(error: CommanderError): WhetstoneError {
  const text = error.code === 'commander.help' ? 'a command is missing' : error.message.replace(/^error: /, '')
  const message = text.charAt(0).toUpperCase() + text.slice(1).replace('\n', ' ')
  return new WhetstoneError('bad_request', /[.)]$/.test(message) ? message : `${message}.`, 'See `whetstone --help`.')
}

/** Runs the command, and returns its failure, if any. */
async function attempt(session: Session, args: string[]): Promise<Failure | undefined> {
  try {
    await buildProgram(session).parseAsync(args, { from: 'user' })
    return undefined
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return undefined
    const failure = session.explain(error instanceof CommanderError ? fromCommander(error) : error)
    const cause = error instanceof WhetstoneError ? error.cause : error
    if (failure.code === 'internal' && cause instanceof Error) session.output.note(cause.stack ?? '')
    return failure
  }
}

async function main(args: string[]): Promise<number> {
  const stop = new AbortController()
  stopOnSignals(stop)
  const stdout = new StandardOutput(() => stop.abort())
  // The flag is read before the arguments are parsed, so that a mistake in them is reported as JSON too.
  const output = new Output(args.includes('--json'), stdout)
  const session = new Session(output, stop.signal, stdout)
  const failure = await attempt(session, args)

  // Standard error carries whatever standard output cannot. A cancellation that a failed write caused is not news.
  const onStandardError = new Output(false)
  const isClosed = stdout.failure !== undefined || stdout.isReaderGone
  if (failure && !(isClosed && failure.code === 'cancelled')) {
    if (!isClosed && !stdout.isRefused) output.fail(failure)
    else if (!(stdout.isRefused && stdout.isSharedWithErrors)) onStandardError.fail(failure)
  }
  await session.close()
  if (stdout.failure) onStandardError.fail(stdout.failure)

  const status = failure && isBadInput(failure) ? 2 : failure || stdout.failure ? 1 : 0
  if (status !== 0) await abortRanks(session, status)
  return status
}

process.exitCode = await main(process.argv.slice(2))
