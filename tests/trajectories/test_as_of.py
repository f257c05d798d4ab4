from medcon.trajectories.as_of import join_visits


def test_visits_are_joined_in_time_and_then_by_number(spark):
    known = spark.sql(
        """select 'a' subject_id, 'train' split, visit_id, start, array(visit_id) tokens
        from values ('10', null), ('9', null), ('1', date '2020-02-01'), ('2', date '2020-01-01')
        as visits(visit_id, start)"""
    )
    assert join_visits(known).first()["tokens"] == ["2", "1", "9", "10"]
