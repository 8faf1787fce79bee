/** The module that a program imports as `whetstone`. Its types are in contract/client.ts. */
import { pathToFileURL } from 'node:url'
import { openApp } from '../../api/app'
import { createClient } from '../../api/client/client'
import { asWhetstoneError, checkFields } from '../../api/client/operations'
import { absolute } from '../../api/paths'
import type * as declared from '../../contract/client'
import { WhetstoneError } from '../../contract/errors'
import { installedPath } from '../../formats/installation'

export { WhetstoneError }

/** Builds what the installed command would build at its first use. Those scripts ship as they are, outside the bundle. */
async function prepareMachine(): Promise<void> {
  const script = pathToFileURL(installedPath('scripts', 'setup', 'native.js')).href
  const { prepareLibrary } = (await import(/* @vite-ignore */ script)) as { prepareLibrary: () => Promise<void> }
  await prepareLibrary().catch((error: Error & { hint?: string }) => {
    throw error.hint ? new WhetstoneError('missing_component', error.message, error.hint) : error
  })
}

export const open: typeof declared.open = async (options = {}) => {
  try {
    checkFields(options, ['home'], 'The argument of open()')
    const { home } = options
    if (home !== undefined && (typeof home !== 'string' || home === ''))
      throw new WhetstoneError('bad_request', 'The home must be the path of a folder.', 'Give a path, or leave it out.')
    await prepareMachine()
    return createClient(openApp({ home: home && absolute(home) }))
  } catch (error) {
    throw asWhetstoneError(error)
  }
}
