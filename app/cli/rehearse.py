import hushfit
from hushfit.cli import deploying, options
from hushfit.cli.output import Output


def command(
    study: deploying.Study,
    party: options.Parties,
    predict: options.Predict = None,
    save: options.Save = None,
    json: options.Json = False,
    report: options.Report = None,
    record: options.Record = None,
    seed: options.Seed = None,
    network: options.Network = None,
    encoding: options.Encoding = None,
    missing: options.Missing = None,
) -> None:
    """Simulate a study here, with made-up tables for the other parties.

    It needs no keys or network, and touches no ledger.

    \b
    Example:
      hushfit rehearse study.toml --party lab=model.csv --party clinic=made-up.csv --network wan
    """
    tables = options.party_files(party)
    output = Output(json, report, predict, save, encoding, missing or ())
    output.check_for_study(study, [*tables.values(), record])
    output.show(
        hushfit.rehearse(
            study,
            tables,
            seed=seed,
            network=network,
            record=record,
            encoding=encoding,
            missing=missing or (),
        )
    )
