import { text as readAll } from 'node:stream/consumers'
import { type Command, Option } from 'commander'
import { absolute } from '../../../api/paths'
import { WhetstoneError } from '../../../contract/errors'
import { type Preferences, Reclaimable, reclaimableLabels } from '../../../contract/preferences'
import type { Session } from '../session'
import { size, table } from '../text'

const places = {
  environment: 'from HF_TOKEN',
  keychain: "in the system's keychain",
  file: 'in a private file, since there is no keychain',
}

function describe({ home, next_home, used, clutter, token }: Preferences): string {
  return table([
    ['Stored in', home],
    ...(next_home ? [['From the next start', next_home]] : []),
    ...Object.entries(used).map(([name, bytes]) => [`  ${name}`, size(bytes)]),
    ['Clean-up would free', ''],
    ...Reclaimable.options.map((kind) => [`  ${kind}`, `${size(clutter[kind])}. ${reclaimableLabels[kind].text}`]),
    ['Hub token', token ? places[token] : 'none'],
  ])
}

export function addSettings(program: Command, session: Session): void {
  const { output } = session
  const settings = program.command('settings').description('storage, clean-up and the hub token')
  const print = (result: Preferences) => output.result(result, () => describe(result))

  settings
    .command('show')
    .description('show the storage folder, what fills it, and where the token is kept')
    .action(async () => print(await session.call('settings.show', {})))

  settings
    .command('storage <folder>')
    .description('store everything in another folder from now on; nothing is moved')
    .action(async (folder: string) => print(await session.call('settings.home', { path: absolute(folder) })))

  settings
    .command('clean')
    .description('delete what is no longer needed')
    .addOption(
      new Option('--also <kinds...>', 'what to delete in addition to leftovers').choices(
        Reclaimable.exclude(['leftovers']).options,
      ),
    )
    .action(async ({ also = [] }: { also?: Reclaimable[] }) => {
      const result = await session.call('settings.clean', { kinds: ['leftovers', ...also] })
      output.result(result, () => `Freed ${size(result.freed)}.`)
    })

  settings
    .command('token')
    .description("keep the hub token that is piped in, so that it stays out of the shell's history")
    .option('--forget', 'delete the stored token')
    .action(async ({ forget }: { forget?: boolean }) => {
      const token = forget ? null : process.stdin.isTTY ? '' : (await readAll(process.stdin)).trim()
      if (token === '')
        throw new WhetstoneError('bad_request', 'No token was piped in.', 'Run `whetstone settings token < FILE`.')
      print(await session.call('settings.token', { token }))
    })
}
