from medcon.terminology.hierarchy import branch_classes, clinical_categories, top_classes


def initials(classes):
    return {token: title.split()[0] for token, title in classes.items()}


def test_chapters_split_within_a_letter_and_leave_out_symptoms():
    chapters = {"B99": "A-B", "D3A00": "C-D4", "D499": "C-D4", "D500": "D5-D8", "H600": "H6-H9"}
    chapters = {f"DIA_{c}": name for c, name in (chapters | {"S720": "S", "T360": "T"}).items()}
    assert initials(top_classes([*chapters, "DIA_R51", "DIA_ICD9:E8801"], "DIA")) == chapters


def test_procedures_and_drugs():
    tokens = ["PRO_0DTJ4ZZ", "PRO_B211YZZ", "PRO_ICD9:3893", "MED_L01XA01", "MED_NAME:x"]
    assert initials(top_classes(tokens, "PRO")) == {"PRO_0DTJ4ZZ": "0D", "PRO_B211YZZ": "B"}
    assert branch_classes(tokens, "PRO") == {"PRO_B211YZZ": "B2"}
    assert branch_classes(tokens, "MED") == {"MED_L01XA01": "L01"}
    assert clinical_categories(tokens, "MED") == {"MED_L01XA01": "L01X"}


def test_icd9_taken_as_written_gets_ccs_and_no_icd10_chapter():
    tokens = ["DIA_4280", "DIA_42822", "DIA_25000", "DIA_E8801"]
    assert top_classes(tokens, "DIA") == {}
    categories = clinical_categories(tokens, "DIA")
    assert categories["DIA_4280"] == categories["DIA_42822"] != categories["DIA_25000"]


def test_icd10_gets_ccsr():
    categories = clinical_categories(["DIA_I509", "DIA_I5022", "DIA_ICD9:4280"], "DIA")
    assert categories == {"DIA_I509": "CIR019", "DIA_I5022": "CIR019"}


def test_parents_have_a_place_and_icd9_procedures_as_written_have_none():
    assert clinical_categories(["DIA_G4090", "DIA_G40909", "DIA_O99"], "DIA") == {
        "DIA_G4090": "NVS009",
        "DIA_G40909": "NVS009",
    }
    tokens = ["PRO_0DB", "PRO_0210", "PRO_B211YZZ"]
    assert list(clinical_categories(tokens, "PRO").values()) == ["0D", "02", "B2"]
    assert top_classes(["PRO_3893", "PRO_0210"], "PRO") == {}
