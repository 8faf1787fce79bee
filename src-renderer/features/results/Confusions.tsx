import type { Confusion } from '@contract/results'
import { ChevronRight } from 'lucide-react'
import { plural } from '../../components/format'
import { Section } from '../../components/Page'
import { useFirstFew } from './first-few'
import { Name } from './Name'
import type { RowFilter } from './queries'

const FEW = 5

export function MixUp({ answer, reply }: Omit<Confusion, 'rows'>) {
  return (
    <>
      <Name className="strong" text={answer} /> <span className="muted">taken for</span>{' '}
      <Name className="strong" text={reply} />
    </>
  )
}

/** The pairs of labels that the model most often mixes up. Each leads to its rows. */
export function Confusions({
  confusions,
  onChoose,
}: {
  confusions: Confusion[]
  onChoose: (filter: RowFilter) => void
}) {
  const { shown, button } = useFirstFew(confusions, FEW, 'mix-ups')
  if (confusions.length === 0) return null
  return (
    <Section title="Commonest mix-ups" aside={button}>
      <ul className="list confusions">
        {shown.map(({ answer, reply, rows }, index) => (
          <li key={index}>
            <button className="item" onClick={() => onChoose({ confusion: { answer, reply } })}>
              <span className="grow">
                <MixUp {...{ answer, reply }} />
              </span>
              <span className="muted figures fixed">{plural(rows, 'row')}</span>
              <ChevronRight className="muted" />
            </button>
          </li>
        ))}
      </ul>
    </Section>
  )
}
