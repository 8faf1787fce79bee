import type { Command } from 'commander'
import { type ApiServer, Port } from '../../../contract/calls/api'
import { WhetstoneError } from '../../../contract/errors'
import { keyFile } from '../../../services/openai/key'
import { numberIn } from '../arguments'
import type { Session } from '../session'

/** Resolves on Ctrl-C, and fails once there is nothing left to serve. */
function untilStopped(session: Session): Promise<void> {
  return new Promise((resolve, reject) => {
    session.onStop(resolve)
    session.app.subscribe((event) => {
      if (event.name !== 'api.changed' || event.models.length > 0) return
      reject(new WhetstoneError('not_found', 'Every run and model that was served has been removed.', 'Serve another.'))
    })
  })
}

function summary({ url, key, models }: ApiServer, file: string): string {
  // Output that goes to no terminal is likely to be kept as a log, which is no place for a key.
  const shown = process.stdout.isTTY ? key : `in ${file}`
  return [`Address  ${url}`, `Key      ${shown}`, ...models.map((model) => `Model    ${model}`)].join('\n')
}

export function addApi(program: Command, session: Session): void {
  program
    .command('api')
    .description("serve runs and models to programs on this computer, through OpenAI's API")
    .argument('<targets...>', 'runs, RUN@STEP or models')
    .option(
      '--port <number>',
      'the port on 127.0.0.1 (default: a free one, the same as last time if it can)',
      numberIn(Port),
    )
    .option('--new-key', 'replace the stored key, so that the old one stops working')
    .action(async (targets: string[], { port, newKey }: { port?: number; newKey?: boolean }) => {
      let server = await session.client.api.start({ targets, port }, session.options)
      // The key is replaced only after a good start, so that a mistyped command locks no client out.
      if (newKey) server = (await session.call('api.replaceKey', {})).server ?? server
      session.output.result(server, () => summary(server, keyFile(session.app.home)))
      session.output.tell('Ctrl-C closes it.')
      await untilStopped(session)
    })
}
