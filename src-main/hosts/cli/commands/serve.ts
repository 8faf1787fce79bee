import type { Command } from 'commander'
import { Port } from '../../../contract/calls/api'
import { numberIn } from '../arguments'
import type { Session } from '../session'

export function addServe(program: Command, session: Session): void {
  program
    .command('serve')
    .description('serve the app to a browser, on this computer or through an SSH tunnel')
    .option(
      '--port <number>',
      'the port on 127.0.0.1 (default: a free one, the same as last time if it can)',
      numberIn(Port),
    )
    .action(async ({ port }: { port?: number }) => {
      // Import the server lazily, so that other commands do not load it into memory.
      const { startWebHost } = await import('../../web/server')
      const host = await startWebHost(session.app, { port })
      session.output.result({ url: host.url }, () => `Open Whetstone at ${host.url}`)
      session.output.tell('Ctrl-C closes it. A run that it is training is saved and paused.')
      await new Promise<void>((resolve) => session.onStop(resolve))
      await host.close()
    })
}
