/** Makes one folder of the pictures or folders that were dropped together, since the services read one path. */
import { constants, cp } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { type DesktopCalls, gatheredName } from '../../contract/hosts'
import type { Handlers } from '../../contract/protocol'
import type { Home } from '../../runtime/home'
import { newUploadFolder, removeUpload } from '../upload-folders'

export function droppedHandlers(home: Home): Handlers<Pick<DesktopCalls, 'files.gather'>> {
  return {
    async 'files.gather'({ paths }, { signal, report }) {
      if (new Set(paths.map((path) => basename(path))).size < paths.length)
        throw new WhetstoneError('bad_request', 'Two of the dropped files have one name.', 'Rename one of them.')
      const folder = await newUploadFolder(home.uploads)
      const path = join(folder, gatheredName)
      const filter = () => (signal.throwIfAborted(), true)
      try {
        for (const [done, from] of paths.entries()) {
          report({ label: 'Gathering what you dropped', done, total: paths.length, unit: 'files' })
          await cp(from, join(path, basename(from)), { recursive: true, mode: constants.COPYFILE_FICLONE, filter })
        }
      } catch (error) {
        await removeUpload(folder)
        throw error
      }
      return { path }
    },
  }
}
