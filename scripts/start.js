/** `npm start` opens the app, and `npm start -- ARGS` runs the command line. Both set up first. */
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { root, setUp } from './setup/index.js'
import { say } from './setup/steps.js'
import { openWindow } from './setup/window.js'

await setUp()

// npm changes to the project's folder, but the user's paths are relative to the folder where the command was typed.
if (process.env.npm_lifecycle_event === 'start' && process.env.INIT_CWD) process.chdir(process.env.INIT_CWD)

if (process.argv.length === 2) {
  const outcome = await openWindow(root)
  if ('status' in outcome) process.exit(outcome.status)
  say(`${outcome.obstacle}, so Whetstone is serving the same app to your browser instead.\n${outcome.fix}`)
  process.argv.push('serve')
}

// Run the CLI in this process. A child process would cost memory, and signals would have to be forwarded to it.
await import(pathToFileURL(join(root, 'out', 'main', 'cli.js')).href)
