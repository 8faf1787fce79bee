import { type BrowserWindow, dialog, type OpenDialogOptions, shell } from 'electron'
import type { DesktopCalls, PickerKind } from '../../contract/hosts'
import type { Handlers } from '../../contract/protocol'
import { fileFormats } from '../../datasets/files/formats'

const gguf = { name: 'GGUF', extensions: ['gguf'] }
const grids = { name: 'Grids', extensions: ['nc', 'nc4', 'cdf', 'h5', 'hdf5', 'npy'] }
const anyFile = { name: 'All files', extensions: ['*'] }

/** Windows and Linux cannot offer files and folders in one dialog, so a model has two: `model` and `folder`. */
const openOptions: Record<PickerKind, OpenDialogOptions> = {
  data: {
    title: 'Choose a file of examples',
    properties: ['openFile'],
    filters: [
      { name: 'Examples', extensions: [...fileFormats.flatMap(({ extensions }) => extensions), 'gz'] },
      grids,
      anyFile,
    ],
  },
  model: { title: 'Choose a GGUF file', properties: ['openFile'], filters: [gguf, anyFile] },
  adapter: {
    title: 'Choose an adapter',
    properties: ['openFile'],
    filters: [{ name: 'Adapters', extensions: ['gguf', 'safetensors'] }],
  },
  folder: { title: 'Choose a model folder', properties: ['openDirectory'] },
  config: {
    title: 'Choose an MCP configuration',
    properties: ['openFile'],
    filters: [{ name: 'JSON', extensions: ['json'] }, anyFile],
  },
  module: {
    title: 'Choose an environment',
    properties: ['openFile'],
    filters: [{ name: 'Modules', extensions: ['js', 'mjs', 'cjs', 'ts', 'mts'] }],
  },
  datasets: { title: 'Choose a folder of data', properties: ['openDirectory'] },
  storage: { title: 'Choose where to store models and runs', properties: ['openDirectory', 'createDirectory'] },
  workspace: { title: 'Choose the folder to copy', properties: ['openDirectory'] },
}

type DialogCalls = Pick<DesktopCalls, 'dialogs.open' | 'dialogs.save' | 'files.reveal'>

export function dialogHandlers(window: BrowserWindow): Handlers<DialogCalls> {
  return {
    'dialogs.open': async ({ wanted }) => {
      const { canceled, filePaths } = await dialog.showOpenDialog(window, openOptions[wanted])
      return { path: canceled ? null : (filePaths[0] ?? null) }
    },
    'dialogs.save': async ({ name }) => {
      const { canceled, filePath } = await dialog.showSaveDialog(window, {
        defaultPath: name,
        filters: [name.endsWith('.gguf') ? gguf : anyFile],
        properties: ['createDirectory', 'showOverwriteConfirmation'],
      })
      return { path: canceled ? null : filePath }
    },
    'files.reveal': ({ path }) => {
      shell.showItemInFolder(path)
      return {}
    },
  }
}
