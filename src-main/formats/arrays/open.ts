/** Opens an array file. The format is detected from the first bytes, since extensions vary. */
import { closeSync, fstatSync, openSync, statSync } from 'node:fs'
import { sizeOfFile } from '../files'
import { type ArrayFile, unreadable } from './array-file'
import { openHdf5 } from './hdf5'
import { readNetcdf3 } from './netcdf3'
import { readNpy } from './npy'
import { type OpenFile, readBytes } from './raw'

export const ARRAY_EXTENSION = /\.(nc[34]?|cdf|netcdf|h5|hdf5?|he5|npy)$/i

const rawFormats = { '\x93NUMPY': readNpy, 'CDF\x01': readNetcdf3, 'CDF\x02': readNetcdf3, 'CDF\x05': readNetcdf3 }
/** HDF5's signature may come after a user block, as it does in MATLAB's files. */
const HDF5 = { signature: '\x89HDF\r\n\x1a\n', places: [0, 512, 1024, 2048] }

function openPlain(path: string): OpenFile & Disposable {
  const descriptor = openSync(path, 'r')
  return { path, descriptor, size: fstatSync(descriptor).size, [Symbol.dispose]: () => closeSync(descriptor) }
}

function formatOf(path: string) {
  using file = openPlain(path)
  const start = readBytes(file, 0, Math.min(file.size, 4096)).toString('latin1')
  if (HDF5.places.some((place) => start.startsWith(HDF5.signature, place))) return 'hdf5'
  return Object.entries(rawFormats).find(([signature]) => start.startsWith(signature))?.[1]
}

/**
 * Whether a file has the extension or signature of an array file. A damaged one counts, so that its reader can say what
 * is wrong.
 */
export function isArrayFile(path: string): boolean {
  const isFile = statSync(path, { throwIfNoEntry: false })?.isFile() ?? false
  return isFile && (ARRAY_EXTENSION.test(path) || formatOf(path) !== undefined)
}

export async function openArrays(path: string): Promise<ArrayFile> {
  await sizeOfFile(path)
  const format = formatOf(path)
  if (format === 'hdf5') return openHdf5(path)
  if (!format) {
    const hint =
      'Convert it to NetCDF, as with xarray or `cdo -f nc copy`. If it was downloaded, check that it is whole.'
    throw unreadable(path, 'is not NetCDF, HDF5 or NumPy data', hint)
  }
  const file = openPlain(path)
  try {
    return { arrays: new Map(format(file).map((array) => [array.name, array])), [Symbol.dispose]: file[Symbol.dispose] }
  } catch (error) {
    file[Symbol.dispose]()
    throw error
  }
}
