import type { GridOffer, Selection } from '@contract/grid'
import { type ReactNode, useState } from 'react'
import { Checkboxes } from '../../components/Checkboxes'
import { formatValue } from '../../components/format'
import { changeSelection } from './grid-draft'

type Offer = Exclude<GridOffer, { unnamed: unknown }>

interface LimitInputProps {
  label: string
  value: string | number | null | undefined
  placeholder: string
  accepts?: (text: string) => boolean
  onChange: (text: string) => void
}

/** A text input that commits on blur or Enter, because each change rereads the data. Blank means no limit. */
function LimitInput({ label, value, placeholder, accepts, onChange }: LimitInputProps) {
  const [invalid, setInvalid] = useState(false)
  const commit = (text: string) => {
    const isBad = text !== '' && accepts?.(text) === false
    setInvalid(isBad)
    if (!isBad && text !== String(value ?? '')) onChange(text)
  }
  return (
    <label className="lines grow small muted">
      {label}
      <input
        key={value}
        className="input figures"
        defaultValue={value ?? ''}
        placeholder={placeholder}
        aria-invalid={invalid}
        onBlur={({ target }) => commit(target.value.trim())}
        onKeyDown={({ key, currentTarget }) => key === 'Enter' && commit(currentTarget.value.trim())}
      />
    </label>
  )
}

function Row({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="selection-row" role="group" aria-label={title}>
      <span className="strong">{title}</span>
      <div className="row wrap">{children}</div>
    </div>
  )
}

const sidesOf = ({ geographic }: Offer) =>
  geographic ? ['South', 'North', 'West', 'East'] : ['From row', 'To row', 'From column', 'To column']

export function SelectionForm({ offer, selection }: { offer: Offer; selection: Selection }) {
  const { variables, levels } = offer
  const { region = offer.region, dates = [null, null] } = selection
  const setSide = (side: number, text: string) => {
    const next = region.with(side, text === '' ? offer.region[side]! : Number(text))
    changeSelection({ region: next.every((edge, at) => edge === offer.region[at]) ? undefined : next })
  }
  return (
    <div className="list">
      {variables.length > 1 && (
        <Row title="Variables">
          <Checkboxes
            minChosen={1}
            all={variables.map(({ name }) => name)}
            chosen={selection.variables ?? variables.filter(({ chosen }) => chosen).map(({ name }) => name)}
            label={(name) => name}
            onChange={(chosen) => {
              // A variable on a different grid cannot be combined with the others, so it replaces them.
              const incompatible = variables.find(({ name, fits }) => !fits && chosen.includes(name))
              changeSelection(
                incompatible ? { variables: [incompatible.name], depths: undefined } : { variables: chosen },
              )
            }}
          />
        </Row>
      )}
      {levels.length > 1 && (
        <Row title="Depths">
          <Checkboxes
            minChosen={1}
            all={levels}
            chosen={selection.depths ?? levels}
            label={(level) => `${formatValue(level)} ${offer.level_units}`}
            onChange={(depths) => changeSelection({ depths })}
          />
        </Row>
      )}
      <Row title="Region">
        {sidesOf(offer).map((label, side) => (
          <LimitInput
            key={label}
            label={label}
            value={region[side] === offer.region[side] ? null : region[side]}
            placeholder={String(Number(offer.region[side]!.toPrecision(5)))}
            accepts={(text) => Number.isFinite(Number(text))}
            onChange={(text) => setSide(side, text)}
          />
        ))}
      </Row>
      <Row title="Dates">
        {['First', 'Last'].map((label, end) => (
          <LimitInput
            key={label}
            label={label}
            value={dates[end]}
            placeholder={offer.dates[end]!}
            onChange={(text) => changeSelection({ dates: dates.with(end, text || null) })}
          />
        ))}
      </Row>
      <Row title="Coarsening">
        <LimitInput
          label="Cells averaged each way"
          value={selection.coarsen === 1 ? null : selection.coarsen}
          placeholder="1"
          accepts={(text) => /^[1-9]\d?$/.test(text)}
          onChange={(text) => changeSelection({ coarsen: Number(text || 1) })}
        />
      </Row>
    </div>
  )
}
