import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { bindingWarning, shareOfCores, takeLauncher } from '../../../src-main/runtime/mpi-launcher'
import { checkInputHashes, inputHashesOf } from '../../../src-main/services/distributed/input-hashes'
import { shardInOrder, shardRows } from '../../../src-main/training/distributed/sharding'
import { temporaryFolder } from '../../support/app'
import { rowsFrom } from '../../support/engine'

/** Each row is a length and how many of its tokens are trained. They all begin with the same two. */
function places(rows, ranks, logitCost = 0) {
  const examples = rows.map(([length, trained = length], index) => ({
    tokens: new Int32Array(length + 1).fill(index, 2),
    trained: new Uint8Array(length + 1).fill(1, length + 1 - trained),
  }))
  return shardRows(rowsFrom(examples).all, ranks, logitCost).map((shard) => shard.map(({ index }) => index))
}

test('rows are exchanged until the shards are even, and trained tokens count for more', () => {
  // Assigned longest first, these would come to 70 and 50.
  const even = places([[32], [32], [22], [22], [22]], 2)
  expect(even.map((shard) => shard.toSorted())).toEqual([
    [2, 3, 4],
    [0, 1],
  ])
  const unlike = [
    [22, 20],
    [23, 1],
    [24, 1],
  ]
  expect([places(unlike, 2), places(unlike, 2, 1)]).toEqual([
    [[2], [1, 0]],
    [[0], [2, 1]],
  ])
})

test('rows are sharded by their tokens, and a rank may get none', () => {
  const rows = [[12], [42], [12], [22]]
  expect(places(rows, 2)).toEqual([[1], [3, 0, 2]])
  expect(places(rows, 5)).toEqual([[1], [3], [0], [2], []])
  expect(shardInOrder([5, 1, 1, 3], 2, (weight) => weight)).toEqual([[5], [1, 1, 3]])
})

test("a launcher's variables go to the rank alone, and one rank needs no MPI", () => {
  const env = { PMI_RANK: '1', PMI_SIZE: '4', PMI_FD: '7', MPI_LOCALRANKID: '1', MPI_LOCALNRANKS: '2', PATH: '/bin' }
  expect(takeLauncher(env)).toMatchObject({ rank: 1, size: 4, localSize: 2, descriptor: 7, env: { PMI_SIZE: '4' } })
  expect(env).toEqual({ PATH: '/bin', WHETSTONE_GPU: '1' })
  expect(
    takeLauncher({
      OMPI_COMM_WORLD_RANK: '0',
      OMPI_COMM_WORLD_SIZE: '1',
      SLURM_PROCID: '0',
      SLURM_STEP_NUM_TASKS: '2',
    }),
  ).toBeUndefined()
  // The shell of a batch job is no rank.
  expect(takeLauncher({ SLURM_PROCID: '0', SLURM_NTASKS: '8' })).toBeUndefined()
  expect(takeLauncher({ SLURM_PROCID: '3', SLURM_STEP_NUM_TASKS: '8', SLURM_LOCALID: '1' })).toMatchObject({
    rank: 3,
    localRank: 1,
  })
})

test.each(['environment', 'judge', 'data'])('ranks compare their %s by its bytes, wherever it lies', async (key) => {
  using folder = temporaryFolder()
  function claims(name, text) {
    writeFileSync(join(folder.path, name), text)
    return inputHashesOf({ [key]: join(folder.path, name), threads: name.length })
  }
  const [leader, same, other] = [await claims('a', 'one'), await claims('bb', 'one'), await claims('c', 'two')]
  expect(() => checkInputHashes(same, leader)).not.toThrow()
  expect(() => checkInputHashes(other, leader)).toThrow("is not the first rank's")
})

test('ranks on one machine divide its cores, unless each has been given its own', () => {
  const launcher = takeLauncher({ PMI_RANK: '0', PMI_SIZE: '2', MPI_LOCALNRANKS: '2' })!
  expect([shareOfCores(8, launcher, 16, 16), shareOfCores(4, launcher, 8, 16)]).toEqual([4, 4])
  expect([bindingWarning(launcher, 2, 16), bindingWarning(launcher, 8, 16)]).toEqual([
    expect.stringContaining('--bind-to none'),
    undefined,
  ])
})
