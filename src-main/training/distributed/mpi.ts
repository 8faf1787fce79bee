/** The few calls of MPI that are needed, for both of its binary interfaces. Make one call at a time. */
import { delimiter, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import koffi, { type LibraryHandle } from 'koffi'
import { WhetstoneError } from '../../contract/errors'
import { loadLibrary } from '../../tensor/ggml/libraries'

const SERIALIZED = 2
const TAG = 1
const QUIET_MS = 200
/** More than either's `MPI_Status` takes. */
const STATUS_INTEGERS = 16

/** Open MPI's handles are the addresses of its symbols, and MPICH's are fixed integers. */
function interfaceOf(library: LibraryHandle) {
  try {
    const at = (name: string) => koffi.address(library.symbol(`ompi_mpi_${name}`))
    const handles = {
      world: at('comm_world'),
      byte: at('byte'),
      float: at('float'),
      sum: at('op_sum'),
      returns: at('errors_return'),
    }
    return { ...handles, handle: 'void *', inPlace: 1, anySource: -1, sourceAt: 0 }
  } catch {
    const handles = { world: 0x44000000, byte: 0x4c00010d, float: 0x4c00040a, sum: 0x58000003, returns: 0x54000001 }
    return { ...handles, handle: 'int', inPlace: -1, anySource: -2, sourceAt: 2 }
  }
}

/** The launcher's variables say whose library it needs. One that is not the system's lies beside the launcher. */
function findLibrary(): LibraryHandle {
  const { WHETSTONE_MPI, OMPI_COMM_WORLD_SIZE, PMI_SIZE, PATH = '' } = process.env
  const isMpich = PMI_SIZE && !OMPI_COMM_WORLD_SIZE
  const names = isMpich ? ['libmpich.so.12', 'libmpi.so.12', 'libmpi.12.dylib'] : ['libmpi.so.40', 'libmpi.40.dylib']
  const beside = PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, '..', 'lib', name)))
  for (const path of WHETSTONE_MPI ? [WHETSTONE_MPI] : [...beside, ...names]) {
    try {
      // Open MPI's plug-ins look for its symbols in the whole process.
      return loadLibrary(path, { global: true })
    } catch {
      continue
    }
  }
  throw new WhetstoneError(
    'missing_component',
    `This was started by an MPI launcher, but ${WHETSTONE_MPI ?? `the library of ${isMpich ? 'MPICH' : 'Open MPI'}`} could not be loaded.`,
    `Install it on every machine, or set WHETSTONE_MPI to the path of ${names[0]}.`,
  )
}

export function rankLost(message: string): WhetstoneError {
  return new WhetstoneError(
    'rank_lost',
    message,
    'See what the launcher and the other ranks printed, and check the network.',
  )
}

export type Mpi = Awaited<ReturnType<typeof startMpi>>

/** It returns once every rank has started. `expected` is how many the launcher said there are. */
export async function startMpi(expected: number) {
  const library = findLibrary()
  const abi = interfaceOf(library)
  const { world } = abi

  function bind(name: string, parameters: string) {
    const call = library.func(`int MPI_${name}(${parameters.replaceAll('H', abi.handle)})`)
    const check = (status: unknown) => {
      if (status !== 0)
        throw rankLost(`MPI_${name} failed with error ${String(status)}, which most often means that a rank has gone.`)
    }
    const waiting = promisify(call.async as (...args: unknown[]) => void) as (...args: unknown[]) => Promise<unknown>
    return Object.assign((...args: unknown[]) => check(call(...args)), {
      off: (...args: unknown[]) => waiting(...args).then(check),
    })
  }

  const [answer, status] = [new Int32Array(1), new Int32Array(STATUS_INTEGERS)]
  await bind('Init_thread', 'void *, void *, int, void *').off(null, null, SERIALIZED, answer)
  bind('Comm_set_errhandler', 'H, H')(world, abi.returns)
  const [rank, size] = ['rank', 'size'].map(
    (name) => (bind(`Comm_${name}`, 'H, void *')(world, answer), answer[0]!),
  ) as [number, number]
  if (size !== expected) {
    const hint =
      "Use the launcher of the same MPI, or set WHETSTONE_MPI to that one's library. With srun, pass --mpi=pmix or --mpi=pmi2."
    throw new WhetstoneError('missing_component', `The launcher started ${expected} ranks, but MPI sees ${size}.`, hint)
  }

  const isend = bind('Isend', 'void *, int, H, int, int, H, void *')
  const test = bind('Test', 'void *, void *, void *')
  const probe = bind('Iprobe', 'int, int, H, void *, void *')
  const getCount = bind('Get_count', 'void *, H, void *')
  const recv = bind('Recv', 'void *, int, H, int, int, H, void *')
  const allreduce = bind('Allreduce', 'intptr_t, void *, int, H, H, H')

  return {
    rank,
    size,
    /** Gives the way to ask whether it has gone. The caller keeps `bytes` until then. */
    send(to: number, bytes: Uint8Array): () => boolean {
      const request = new Uint8Array(8)
      isend(bytes, bytes.length, abi.byte, to, TAG, world, request)
      return () => (test(request, answer, status), answer[0] !== 0)
    },
    /** A message that is waiting, if there is one. */
    async receive(): Promise<{ from: number; bytes: Buffer } | undefined> {
      probe(abi.anySource, TAG, world, answer, status)
      if (answer[0] === 0) return undefined
      const from = status[abi.sourceAt]!
      getCount(status, abi.byte, answer)
      const bytes = Buffer.alloc(answer[0]!)
      await recv.off(bytes, bytes.length, abi.byte, from, TAG, world, status)
      return { from, bytes }
    },
    /** Replaces each value by its sum over all ranks. */
    sum: (values: Float32Array) => allreduce.off(abi.inPlace, values, values.length, abi.float, abi.sum, world),
    /**
     * Over TCP, MPICH 4.0 waits for each peer to answer its farewell, and a rank that has had its answers stops giving any.
     * So all ranks must have stopped listening before the first says farewell.
     */
    async end(): Promise<void> {
      await bind('Barrier', 'H').off(world)
      await sleep(QUIET_MS)
      await bind('Finalize', '').off()
    },
  }
}
