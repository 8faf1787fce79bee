/** FFI bindings for the MPI calls that we need, on both the Open MPI and MPICH ABIs. Make one call at a time. */
import { delimiter, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import koffi, { type LibraryHandle } from 'koffi'
import { WhetstoneError } from '../../contract/errors'
import { loadLibrary } from '../../tensor/ggml/libraries'

/** The value of `MPI_THREAD_SERIALIZED`: any thread may call MPI, but only one at a time. */
const THREAD_SERIALIZED = 2
const TAG = 1
const FINALIZE_DELAY_MS = 200
/** Enough 32-bit integers to hold the `MPI_Status` of either ABI. */
const STATUS_INTEGERS = 16

/** Detects the library's ABI. Open MPI's handles are the addresses of its symbols, and MPICH's are fixed integers. */
function detectAbi(library: LibraryHandle) {
  try {
    const at = (name: string) => koffi.address(library.symbol(`ompi_mpi_${name}`))
    const handles = {
      world: at('comm_world'),
      byte: at('byte'),
      float: at('float'),
      sum: at('op_sum'),
      errorsReturn: at('errors_return'),
    }
    return { ...handles, handle: 'void *', inPlace: 1, anySource: -1, sourceAt: 0 }
  } catch {
    const handles = {
      world: 0x44000000,
      byte: 0x4c00010d,
      float: 0x4c00040a,
      sum: 0x58000003,
      errorsReturn: 0x54000001,
    }
    return { ...handles, handle: 'int', inPlace: -1, anySource: -2, sourceAt: 2 }
  }
}

/**
 * Loads the MPI library that matches the launcher, which its environment variables identify. An MPI that is not the
 * system's keeps its library in a `lib` folder beside the launcher's `bin`, so those are searched first.
 */
function findLibrary(): LibraryHandle {
  const { WHETSTONE_MPI, OMPI_COMM_WORLD_SIZE, PMI_SIZE, PATH = '' } = process.env
  const isMpich = PMI_SIZE && !OMPI_COMM_WORLD_SIZE
  const names = isMpich ? ['libmpich.so.12', 'libmpi.so.12', 'libmpi.12.dylib'] : ['libmpi.so.40', 'libmpi.40.dylib']
  const beside = PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, '..', 'lib', name)))
  for (const path of WHETSTONE_MPI ? [WHETSTONE_MPI] : [...beside, ...names]) {
    try {
      // Load with RTLD_GLOBAL, because Open MPI's plug-ins look its symbols up in the whole process.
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

/** Initialises MPI, and returns once every rank has started. `expected` is the launcher's count of ranks. */
export async function startMpi(expected: number) {
  // As it loads, UCX (which both MPIs may use) tries out its memory hooks by growing the heap and shrinking it again.
  // V8 sometimes puts its code right after the heap. Then only the shrinking succeeds, and it frees memory in use.
  process.env.UCX_MEM_EVENTS ??= 'no'
  const library = findLibrary()
  const abi = detectAbi(library)
  const { world } = abi

  /** Binds `MPI_<name>`, where `H` in `parameters` stands for a handle. `offThread` calls it on a worker thread. */
  function bind(name: string, parameters: string) {
    const call = library.func(`int MPI_${name}(${parameters.replaceAll('H', abi.handle)})`)
    const check = (status: unknown) => {
      if (status !== 0)
        throw rankLost(`MPI_${name} failed with error ${String(status)}, which most often means that a rank has gone.`)
    }
    const callAsync = promisify(call.async as (...args: unknown[]) => void) as (...args: unknown[]) => Promise<unknown>
    return Object.assign((...args: unknown[]) => check(call(...args)), {
      offThread: (...args: unknown[]) => callAsync(...args).then(check),
    })
  }

  const [output, status] = [new Int32Array(1), new Int32Array(STATUS_INTEGERS)]
  await bind('Init_thread', 'void *, void *, int, void *').offThread(null, null, THREAD_SERIALIZED, output)
  bind('Comm_set_errhandler', 'H, H')(world, abi.errorsReturn)
  const [rank, size] = ['rank', 'size'].map(
    (name) => (bind(`Comm_${name}`, 'H, void *')(world, output), output[0]!),
  ) as [number, number]
  if (size !== expected) {
    const hint =
      "Use the launcher of the same MPI, or set WHETSTONE_MPI to that one's library. Under Slurm, use `srun --mpi=pmix` or `srun --mpi=pmi2`."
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
    /**
     * Starts a non-blocking send, and returns a function that tests whether it is done. Keep `bytes` alive until then.
     */
    send(to: number, bytes: Uint8Array): () => boolean {
      const request = new Uint8Array(8)
      isend(bytes, bytes.length, abi.byte, to, TAG, world, request)
      return () => (test(request, output, status), output[0] !== 0)
    },
    /** Returns the next waiting message, or undefined if there is none. */
    async receive(): Promise<{ from: number; bytes: Buffer } | undefined> {
      probe(abi.anySource, TAG, world, output, status)
      if (output[0] === 0) return undefined
      const from = status[abi.sourceAt]!
      getCount(status, abi.byte, output)
      const bytes = Buffer.alloc(output[0]!)
      await recv.offThread(bytes, bytes.length, abi.byte, from, TAG, world, status)
      return { from, bytes }
    },
    /** Replaces each value by its sum over all ranks. */
    allReduce: (values: Float32Array) =>
      allreduce.offThread(abi.inPlace, values, values.length, abi.float, abi.sum, world),
    /**
     * Over TCP, MPICH 4.0's `MPI_Finalize` waits for each peer to acknowledge the close, and a rank that has all its
     * acknowledgements stops sending any. So every rank must have stopped receiving before the first one finalises,
     * which the barrier and the pause ensure.
     */
    async finalize(): Promise<void> {
      await bind('Barrier', 'H').offThread(world)
      await sleep(FINALIZE_DELAY_MS)
      await bind('Finalize', '').offThread()
    },
  }
}
